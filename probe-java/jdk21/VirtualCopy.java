/** BigCopy on a virtual thread. Size: MiB. */
public final class VirtualCopy {
    private static byte[] from;
    private static byte[] to;

    private VirtualCopy() {}

    static void copy(int size) {
        int step = Probe.FIXED ? Math.min(size, Probe.CHUNK) : size;
        for (int at = 0; at < size; at += step) {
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
