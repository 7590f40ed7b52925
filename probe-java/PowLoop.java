/** A counted loop that spends its time in a short stub: the loop is to blame. Size: thousands of iterations. */
public final class PowLoop {
    private PowLoop() {}

    static void powers(int iterations) {
        double sum = 0;
        for (int i = 0; i < iterations; i++) sum += Math.pow(i, 1.37); // LATE
        Probe.total = (long) sum;
    }

    public static void main(String[] args) throws Exception {
        Probe.run(args, Probe.argument(args, 1, 2000) * 1000, PowLoop::powers);
    }
}
