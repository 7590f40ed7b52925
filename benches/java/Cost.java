import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Measures one thing, named by the first argument, and prints the figure after "result". Linux only. */
public final class Cost {
    private static volatile long sink;

    private Cost() {}

    interface Job {
        void run() throws Exception;
    }

    static void daemon(Runnable body) {
        Thread thread = new Thread(body);
        thread.setDaemon(true);
        thread.start();
    }

    /** The median time of the job, in nanoseconds, after a quarter as many runs to warm up. */
    static long median(int runs, Job job) throws Exception {
        long[] times = new long[runs];
        for (int i = -runs / 4; i < runs; i++) {
            long start = System.nanoTime();
            job.run();
            times[Math.max(i, 0)] = System.nanoTime() - start;
        }
        Arrays.sort(times);
        return times[runs / 2];
    }

    static String[] words(String path) throws Exception {
        return new String(Files.readAllBytes(Paths.get(path)), "UTF-8").split(" ");
    }

    /** CPU time of every thread but this one. */
    static long othersCpuNs() throws Exception {
        String self = Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName().toString();
        long sum = 0;
        for (File task : new File("/proc/self/task").listFiles()) {
            sum += task.getName().equals(self) ? 0 : Long.parseLong(words(task + "/schedstat")[0]);
        }
        return sum;
    }

    /** How long a loop without polls takes while a safepoint waits for it, less how long it takes alone. */
    static long lengthening(int iterations, ThreadMXBean threads) throws Exception {
        Semaphore go = new Semaphore(0), started = new Semaphore(0), done = new Semaphore(0);
        long[] took = new long[1];
        daemon(() -> {
            for (int i = 0; i < 20_000; i++) {
                spin(100);
            }
            while (true) {
                go.acquireUninterruptibly();
                started.release();
                took[0] = spin(iterations);
                done.release();
            }
        });
        long[] differences = new long[41];
        for (int i = -10; i < differences.length; i++) {
            long[] pair = new long[2];
            for (int stalled = 0; stalled < 2; stalled++) {
                go.release();
                started.acquire();
                LockSupport.parkNanos(100_000);
                if (stalled == 1) {
                    threads.findMonitorDeadlockedThreads();
                }
                done.acquire();
                pair[stalled] = took[0];
            }
            differences[Math.max(i, 0)] = pair[1] - pair[0];
        }
        Arrays.sort(differences);
        return differences[differences.length / 2];
    }

    static long spin(int iterations) {
        long start = System.nanoTime(), hash = start;
        for (int i = 0; i < iterations; i++) {
            hash = hash * 6364136223846793005L + (hash >>> 29);
        }
        long end = System.nanoTime();
        sink = hash;
        return end - start;
    }

    static double measure(String what, int size) throws Exception {
        switch (what) {
            case "nothing":
                return 0;
            case "safepoint":
                Semaphore never = new Semaphore(0);
                for (int i = 0; i < size; i++) {
                    daemon(never::acquireUninterruptibly);
                }
                return median(Math.max(300, 400_000 / (size + 40)), ManagementFactory.getThreadMXBean()::findMonitorDeadlockedThreads);
            case "memory":
                lengthening(1_000_000, ManagementFactory.getThreadMXBean());
                return Long.parseLong(words("/proc/self/statm")[1]) * 4096.0;
            case "idle":
                Thread.sleep(500);
                long before = othersCpuNs();
                Thread.sleep(size);
                return (othersCpuNs() - before) / (size * 1e6);
            case "stall":
                return lengthening(size, ManagementFactory.getThreadMXBean());
            case "thread":
                return median(2000, () -> {
                    Thread thread = new Thread(() -> {});
                    thread.start();
                    thread.join();
                });
            case "clock":
                return median(1000, () -> {
                    for (int i = 0; i < 2000; i++) {
                        sink = System.nanoTime();
                    }
                }) / 2000.0;
            case "yield":
                Runnable yields = () -> {
                    for (int i = 0; i < 5000; i++) {
                        Thread.yield();
                    }
                };
                return median(100, () -> ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, yields)).join()) / 5000.0;
            default:
                throw new IllegalArgumentException(what);
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println(new StringBuilder("result ").append(measure(args[0], Integer.parseInt(args[1]))));
    }
}
