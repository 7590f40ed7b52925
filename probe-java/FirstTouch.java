import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Large arrays that are kept, so that each lands on heap that was never touched. Size: MiB. */
public final class FirstTouch {
    private static final List<byte[]> KEPT = new ArrayList<>();

    private FirstTouch() {}

    static void allocate(int size, int count, Semaphore starting) {
        for (int i = 0; i < count; i++) {
            LockSupport.parkNanos(5_000_000);
            starting.release();
            KEPT.add(new byte[size]); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        int rounds = Probe.argument(args, 0, 10);
        int size = Probe.argument(args, 1, 64) * Probe.MIB;
        Semaphore starting = new Semaphore(0);
        Probe.daemon("innocent-in-native", Probe::spinInNative);
        Probe.daemon(Probe.WORKER, () -> allocate(size, rounds, starting));
        for (int round = 0; round < rounds; round++) {
            starting.acquire();
            LockSupport.parkNanos(500_000);
            Probe.sink = Thread.getAllStackTraces();
        }
    }
}
