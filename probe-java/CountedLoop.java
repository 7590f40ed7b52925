/** An int loop, which has no poll unless UseCountedLoopSafepoints is on. Size: thousands of iterations. */
public final class CountedLoop {
    private CountedLoop() {}

    static void checksum(int iterations) {
        long hash = 1;
        for (int i = 0; i < iterations; i++) hash = hash * 6364136223846793005L + (hash >>> 29 ^ i); // LATE
        Probe.total = hash & 1;
    }

    public static void main(String[] args) throws Exception {
        Probe.run(args, Probe.argument(args, 1, 100_000) * 1000, CountedLoop::checksum);
    }
}
