import java.nio.ByteBuffer;

/** A large direct buffer, which is cleared without a break before JDK 25. Size: MiB. */
public final class BigBuffer {
    private static ByteBuffer kept;

    private BigBuffer() {}

    static void allocate(int size) {
        if (!Probe.FIXED || kept == null || kept.capacity() < size) {
            kept = ByteBuffer.allocateDirect(size); // LATE
        }
    }

    public static void main(String[] args) throws Exception {
        Probe.run(args, Probe.argument(args, 1, 256) * Probe.MIB, BigBuffer::allocate);
    }
}
