/** A large array, which the JVM clears without a break. Size: MiB. */
public final class BigAllocation {
    private BigAllocation() {}

    static void allocate(int size) {
        for (int at = 0, step; at < size; at += step) {
            step = Probe.FIXED ? Math.min(size - at, Probe.CHUNK) : size;
            Probe.sink = new byte[step]; // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        Probe.run(args, Probe.argument(args, 1, 256) * Probe.MIB, BigAllocation::allocate);
    }
}
