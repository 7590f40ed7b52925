import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;

/** Keeps the JVM late for safepoints in as many ways as it can. Arguments: seconds, idle threads, and "churn" or any other word. */
public final class Soak {
    static volatile Object sink;

    private Soak() {}

    interface Job {
        void run() throws Throwable;
    }

    /** Loaded again and again, each time by a new loader. It makes calls that were compiled for one class fail. */
    public static final class Plugin implements IntUnaryOperator {
        private final byte[] bytes = new byte[1 << 20];

        public Plugin() {}

        @Override
        public int applyAsInt(int size) {
            System.arraycopy(bytes, 1, bytes, 0, size);
            return size;
        }
    }

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static void forever(String name, long pauseNs, Job job) {
        Thread thread = new Thread(() -> {
            try {
                while (true) {
                    job.run();
                    LockSupport.parkNanos(pauseNs);
                }
            } catch (Throwable e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(3);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    static int recurse(int depth, byte[] bytes) {
        if (depth == 0) {
            System.arraycopy(bytes, 1, bytes, 0, bytes.length - 1);
            return 0;
        }
        return recurse(depth - 1, bytes) + 1;
    }

    static void churn(byte[] bytes) throws Exception {
        ByteArrayOutputStream plugin = new ByteArrayOutputStream();
        try (InputStream in = Soak.class.getResourceAsStream("Soak$Plugin.class")) {
            for (int next = in.read(); next >= 0; next = in.read()) {
                plugin.write(next);
            }
        }
        forever("classes", 5_000_000, () -> {
            Class<?> loaded = new Loader().define(plugin.toByteArray());
            IntUnaryOperator operator = (IntUnaryOperator) loaded.getConstructor().newInstance();
            for (int i = 0; i < 12_000; i++) {
                operator.applyAsInt(i % 2000 == 0 ? 1_000_000 : 8);
            }
        });
        forever("collector", 300_000_000, System::gc);
        forever("threads", 2_000_000, () -> {
            Thread thread = new Thread(() -> sink = bytes.clone());
            thread.start();
            thread.join();
        });
        forever("recursion", 5_000_000, () -> {
            recurse(3000, bytes);
            try {
                recurse(-1, bytes);
            } catch (StackOverflowError expected) {
                sink = expected;
            }
        });
        if (Arrays.stream(Thread.class.getMethods()).anyMatch(method -> method.getName().equals("startVirtualThread"))) {
            MethodHandle start = MethodHandles.lookup().unreflect(Thread.class.getMethod("startVirtualThread", Runnable.class));
            Runnable task = () -> {
                Thread.yield();
                recurse(50, bytes);
            };
            forever("virtual", 2_000_000, () -> ((Thread) start.invoke(task)).join());
        }
    }

    static Set<String> descriptors() {
        Set<String> open = new TreeSet<>();
        for (File link : new File("/proc/self/fd").listFiles()) {
            try {
                open.add(link.getName() + "=" + Files.readSymbolicLink(link.toPath()));
            } catch (IOException closed) {
                continue;
            }
        }
        return open;
    }

    static void report(String when) throws Exception {
        String[] pages = new String(Files.readAllBytes(Paths.get("/proc/self/statm")), "UTF-8").split(" ");
        // A thread can lose its CPU with a file open, so only what stays open for a tenth of a second counts.
        Set<String> open = descriptors();
        for (int i = 0; i < 50; i++) {
            Thread.sleep(2);
            open.retainAll(descriptors());
        }
        System.out.println("open at " + when + ": " + open);
        System.out.println(when + " " + (Long.parseLong(pages[1]) - Long.parseLong(pages[2])) * 4 + " " + open.size());
    }

    public static void main(String[] args) throws Exception {
        Semaphore never = new Semaphore(0);
        for (int i = Integer.parseInt(args[1]); i > 0; i--) {
            forever("idle-" + i, 0, never::acquire);
        }
        boolean churning = args[2].equals("churn");
        byte[] bytes = new byte[8 << 20];
        forever("copier", churning ? 0 : 100_000, () -> recurse(20, bytes));
        Pipe pipe = Pipe.open();
        ByteBuffer out = ByteBuffer.allocateDirect(1), in = ByteBuffer.allocateDirect(1);
        forever("writer", 1_000_000, () -> pipe.sink().write(out.duplicate()));
        forever("reader", 0, () -> {
            if (pipe.source().read(in.duplicate()) != 1) {
                throw new IllegalStateException("a blocking read failed");
            }
        });
        if (churning) {
            churn(bytes);
        }
        report("start");
        for (String when : new String[] {"halfway", "end"}) {
            long until = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 0.5e9);
            while (System.nanoTime() < until) {
                sink = ManagementFactory.getThreadMXBean().findMonitorDeadlockedThreads();
            }
            report(when);
        }
    }
}
