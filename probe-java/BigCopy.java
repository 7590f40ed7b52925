/** One System.arraycopy, which cannot be interrupted. Size: MiB. */
public final class BigCopy {
    private static byte[] from;
    private static byte[] to;

    private BigCopy() {}

    static void copy(int size) {
        int step = Probe.FIXED ? Math.min(size, Probe.CHUNK) : size;
        for (int at = 0; at < size; at += step) {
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
