/** A large array, which the JVM clears without a break. Size: MiB. */
public final class BigAllocation {
    private BigAllocation() {}

    static void allocate(int size) {
        int step = Probe.FIXED ? Math.min(size, Probe.CHUNK) : size;
        for (int at = 0; at < size; at += step) {
            Probe.sink = new byte[step]; // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        Probe.run(args, Probe.argument(args, 1, 256) * Probe.MIB, BigAllocation::allocate);
    }
}
