import java.util.Arrays;

/** Arrays.fill, which the compiler turns into one call of a stub. Size: MiB. */
public final class BigFill {
    private static byte[] data;

    private BigFill() {}

    static void fill(int size) {
        for (int at = 0, step; at < size; at += step) {
            step = Probe.FIXED ? Math.min(size - at, Probe.CHUNK) : size;
            Arrays.fill(data, at, at + step, (byte) size); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        data = new byte[Probe.argument(args, 1, 256) * Probe.MIB];
        Probe.run(args, data.length, BigFill::fill);
    }
}
