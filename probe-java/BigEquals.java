import java.util.Arrays;

/** Arrays.equals, which the compiler expands in place, with no stub. Size: MiB. */
public final class BigEquals {
    private static final byte[][] SMALL = {new byte[Probe.CHUNK], new byte[Probe.CHUNK]};
    private static byte[][] large;

    private BigEquals() {}

    static void compare(int size) {
        byte[][] pair = Probe.FIXED || size <= Probe.CHUNK ? SMALL : large;
        for (int done = 0; done < size; done += pair[0].length) {
            Probe.sink = Arrays.equals(pair[0], pair[1]); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        large = new byte[2][Probe.argument(args, 1, 256) * Probe.MIB];
        Probe.run(args, large[0].length, BigEquals::compare);
    }
}
