/** BigCopy on a virtual thread. Size: MiB. */
public final class VirtualCopy {
    private static byte[] from;
    private static byte[] to;

    private VirtualCopy() {}

    static void copy(int size) {
        for (int at = 0, step; at < size; at += step) {
            step = Probe.FIXED ? Math.min(size - at, Probe.CHUNK) : size;
            System.arraycopy(from, at, to, at, step); // LATE
        }
        Thread.yield();
    }

    public static void main(String[] args) throws Exception {
        int size = Probe.argument(args, 1, 256) * Probe.MIB;
        from = new byte[size];
        to = new byte[size];
        Probe.run(args, size, VirtualCopy::copy, body -> Thread.ofVirtual().name(Probe.WORKER).start(body));
    }
}
