import java.security.MessageDigest;

/** SHA-256 of a whole array in one call. Size: MiB. */
public final class BigDigest {
    private static MessageDigest sha;
    private static byte[] data;

    private BigDigest() {}

    static void digest(int size) {
        for (int at = 0, step; at < size; at += step) {
            step = Probe.FIXED ? Math.min(size - at, Probe.CHUNK) : size;
            sha.update(data, at, step); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        sha = MessageDigest.getInstance("SHA-256");
        data = new byte[Probe.argument(args, 1, 64) * Probe.MIB];
        Probe.run(args, data.length, BigDigest::digest);
    }
}
