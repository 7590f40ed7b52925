/** BigCopy's copy as a loop, which polls under G1: no stall. Size: MiB. */
public final class HandCopy {
    private static byte[] from;
    private static byte[] to;

    private HandCopy() {}

    static void copy(int size) {
        byte[] source = from, target = to;
        for (int i = 0; i < size; i++) {
            target[i] = source[i];
        }
    }

    public static void main(String[] args) throws Exception {
        int size = Probe.argument(args, 1, 1024) * Probe.MIB;
        from = new byte[size];
        to = new byte[size];
        Probe.run(args, size, HandCopy::copy);
    }
}
