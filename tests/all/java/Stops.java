/** Safepoints of many kinds, one long wait in each round, and handshakes where the JDK has them. */
public final class Stops {
    static volatile Object sink;
    static volatile long total;

    private Stops() {}

    static long spin(int count) {
        long x = 1;
        for (int i = 0; i < count; i++) {
            x = x * 31 + (x >>> 7) + i;
        }
        return x;
    }

    public static void main(String[] args) throws InterruptedException {
        for (int call = 0; call < 3000; call++) {
            total = spin(1000);
        }
        Thread spinner = new Thread(() -> {
            while (true) {
                total = spin(8_000_000);
            }
        }, "spinner \"one\"");
        spinner.setDaemon(true);
        spinner.start();
        for (int round = 0; round < Integer.parseInt(args[0]); round++) {
            for (int i = 0; i < 1500; i++) {
                sink = new byte[20_000];
            }
            System.out.print("round " + round + (round % 2 == 0 ? "\n" : " ..."));
            System.gc();
            sink = spinner.getStackTrace();
            sink = Thread.getAllStackTraces();
        }
        Thread.sleep(20);
    }
}
