import java.util.zip.CRC32;

/** CRC32 of a whole array in one call. Size: MiB. */
public final class BigChecksum {
    private static final CRC32 CRC = new CRC32();
    private static byte[] data;

    private BigChecksum() {}

    static void checksum(int size) {
        for (int at = 0, step; at < size; at += step) {
            step = Probe.FIXED ? Math.min(size - at, Probe.CHUNK) : size;
            CRC.update(data, at, step); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        data = new byte[Probe.argument(args, 1, 256) * Probe.MIB];
        Probe.run(args, data.length, BigChecksum::checksum);
    }
}
