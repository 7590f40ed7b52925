import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/**
 * What the probes share. One thread, {@code late-worker-thread-1}, does a probe's work over and over, two innocent
 * threads keep busy beside it, and the main thread asks for safepoints. The line to blame is marked LATE.
 *
 * <p>A probe takes the number of safepoints to ask for, then the size of its work. With {@code -Dfixed=true} it does
 * the same work in the way that ttsp recommends. {@code -DnoGc=true} asks for no collections, and {@code
 * -DnoSpinner=true} leaves out the innocent thread that runs Java code.
 */
final class Probe {
    static final String WORKER = "late-worker-thread-1";
    static final boolean FIXED = Boolean.getBoolean("fixed");
    static final int MIB = 1 << 20;
    static final int CHUNK = 64 << 10;

    /** Keeps the compiler from dropping the work. */
    static volatile Object sink;
    static volatile long total;

    private static final int WARM_UP_SIZE = 256;
    private static final int WARM_UP_CALLS = 30_000;
    private static final long PAUSE_NS = 3_000_000;

    private Probe() {}

    static int argument(String[] args, int index, int otherwise) {
        return args.length > index ? Integer.parseInt(args[index]) : otherwise;
    }

    static void run(String[] args, int size, IntConsumer work) throws InterruptedException {
        run(args, size, work, body -> daemon(WORKER, body));
    }

    static void run(String[] args, int size, IntConsumer work, Consumer<Runnable> starter) throws InterruptedException {
        CountDownLatch warm = new CountDownLatch(1);
        starter.accept(() -> {
            // Small sizes get the work compiled; the first large ones have it compiled again for its rare paths.
            for (int call = 0; call < WARM_UP_CALLS; call++) {
                work.accept(WARM_UP_SIZE);
            }
            for (long call = 0; ; call++) {
                work.accept(size);
                if (call == 1) {
                    warm.countDown();
                }
                // A volatile write keeps this loop, and its poll, from being compiled away.
                total = call;
            }
        });
        warm.await();
        if (!Boolean.getBoolean("noSpinner")) {
            daemon("innocent-in-java", Probe::spinInJava);
        }
        daemon("innocent-in-native", Probe::spinInNative);
        // Until then it loads classes and maps memory, and can be late itself.
        IN_NATIVE.await();
        askForSafepoints(argument(args, 0, 10));
    }

    /** Every other one is not for a collection. */
    static void askForSafepoints(int rounds) {
        System.out.println("ready");
        for (int round = 0; round < rounds; round++) {
            LockSupport.parkNanos(PAUSE_NS);
            if (round % 2 == 0 && !Boolean.getBoolean("noGc")) {
                System.gc();
            } else {
                sink = Thread.getAllStackTraces();
            }
        }
    }

    static void daemon(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
    }

    /** Polls all the time. */
    static void spinInJava() {
        while (total != -1) {
            continue;
        }
    }

    private static final CountDownLatch IN_NATIVE = new CountDownLatch(2);

    /** A thread in native code is safe already, however busy. */
    static void spinInNative() {
        ByteBuffer buffer = ByteBuffer.allocateDirect(MIB);
        try (FileInputStream random = new FileInputStream("/dev/urandom"); FileChannel channel = random.getChannel()) {
            while (channel.read(buffer.duplicate()) > 0) {
                IN_NATIVE.countDown();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
