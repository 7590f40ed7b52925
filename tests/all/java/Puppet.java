import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/** Does what each line of its input says, then prints that line after "done". It returns at the end of its input. */
public final class Puppet {
    private static volatile double sink;

    private Puppet() {}

    static void powers(int iterations) {
        double sum = 0;
        for (int i = 0; i < iterations; i++) sum += Math.pow(i, 1.37) + Math.pow(i, 0.41);
        sink = sum;
    }

    /** Minutes without a poll, under a collector that leaves counted loops without one. */
    static void endless() {
        for (int i = 0; i < 20_000; i++) {
            powers(10);
        }
        powers(Integer.MAX_VALUE - 1);
    }

    static void renamed() {
        byte[] bytes = new byte[64 << 20];
        Thread.currentThread().setName("a name much longer than fifteen characters \u00e9\ud83d\ude00");
        while (sink >= 0) {
            System.arraycopy(bytes, 1, bytes, 0, bytes.length - 1);
        }
    }

    static void start(Runnable body, String name) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "safepoints":
                    for (int i = Integer.parseInt(words[1]); i > 0; i--) {
                        ManagementFactory.getThreadMXBean().findMonitorDeadlockedThreads();
                    }
                    break;
                case "gc": System.gc(); break;
                case "endless": start(Puppet::endless, "never-arrives"); break;
                case "renamed": start(Puppet::renamed, "first-name"); break;
                case "count": System.out.println("threads " + Thread.activeCount()); break;
                case "exit": System.exit(7); break;
                case "halt": Runtime.getRuntime().halt(7); break;
                default: throw new IllegalArgumentException(line);
            }
            System.out.println("done " + line);
        }
    }
}
