import java.lang.management.ManagementFactory;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** Threads that start and end in bursts keep Threads_lock from the VM thread. Size: idle threads. */
public final class ThreadBursts {
    private ThreadBursts() {}

    static void runTasks(Executor executor) {
        Semaphore room = new Semaphore(8);
        while (true) {
            room.acquireUninterruptibly();
            executor.execute(room::release);
            LockSupport.parkNanos(Probe.FIXED ? 10_000_000 : 0);
        }
    }

    public static void main(String[] args) throws Exception {
        // Each start and end copies the list of threads while it holds the lock.
        Semaphore never = new Semaphore(0);
        for (int i = 0; i < Probe.argument(args, 1, 2000); i++) {
            Probe.daemon("idle-" + i, never::acquireUninterruptibly);
        }
        Executor executor = Probe.FIXED ? Executors.newFixedThreadPool(2) : task -> Probe.daemon("task", task);
        for (int i = 0; i < 16; i++) {
            Probe.daemon("starter-" + i, () -> runTasks(executor));
        }
        for (int round = 0; round < Probe.argument(args, 0, 10); round++) {
            LockSupport.parkNanos(3_000_000);
            Probe.sink = ManagementFactory.getThreadMXBean().findMonitorDeadlockedThreads();
        }
        System.exit(0);
    }
}
