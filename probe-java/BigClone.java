/** The clone of a large array. Size: MiB. */
public final class BigClone {
    private static final byte[] SMALL = new byte[256];
    private static byte[] data;

    private BigClone() {}

    static void duplicate(int size) {
        byte[] source = Probe.FIXED || size <= SMALL.length ? SMALL : data;
        Probe.sink = source.clone(); // LATE
    }

    public static void main(String[] args) throws Exception {
        data = new byte[Probe.argument(args, 1, 128) * Probe.MIB];
        Probe.run(args, data.length, BigClone::duplicate);
    }
}
