/** A counted loop of short copies: the loop is to blame, not the copy. Size: thousands of copies. */
public final class SmallCopies {
    private static final byte[] FROM = new byte[Probe.CHUNK];
    private static final byte[] TO = new byte[Probe.CHUNK];
    private static int length = 4096;

    private SmallCopies() {}

    static void copyOften(int copies) {
        byte[] from = FROM, to = TO;
        int bytes = length;
        for (int i = 0; i < copies; i++) System.arraycopy(from, 0, to, 64, bytes); // LATE
    }

    public static void main(String[] args) throws Exception {
        Probe.run(args, Probe.argument(args, 1, 500) * 1000, SmallCopies::copyOften);
    }
}
