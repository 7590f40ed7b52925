/** One System.arraycopy, which cannot be interrupted. Size: MiB. */
public final class BigCopy {
    private static byte[] from;
    private static byte[] to;

    private BigCopy() {}

    static void copy(int size) {
        for (int at = 0, step; at < size; at += step) {
            step = Probe.FIXED ? Math.min(size - at, Probe.CHUNK) : size;
            System.arraycopy(from, at, to, at, step); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        int size = Probe.argument(args, 1, 1024) * Probe.MIB;
        from = new byte[size];
        to = new byte[size];
        Probe.run(args, size, BigCopy::copy);
    }
}
