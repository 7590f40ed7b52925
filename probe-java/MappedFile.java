import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Paths;

/** Copies from a mapped file that is not in the page cache. The second argument is the file. */
public final class MappedFile {
    private static final int STEP = 8 * Probe.MIB;

    private MappedFile() {}

    static void readAll(FileChannel file) {
        try {
            ByteBuffer mapped = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size());
            ByteBuffer buffer = ByteBuffer.allocateDirect(STEP);
            byte[] bytes = new byte[STEP];
            // Backwards, so that the kernel does not read ahead.
            for (int at = mapped.capacity() - STEP; at >= 0; at -= STEP) {
                if (Probe.FIXED) {
                    file.read(buffer.duplicate(), at);
                } else {
                    ((Buffer) mapped).position(at);
                    mapped.get(bytes); // LATE
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        try (FileChannel file = FileChannel.open(Paths.get(args[1]))) {
            Thread reader = new Thread(() -> readAll(file), Probe.WORKER);
            reader.start();
            while (reader.isAlive()) {
                Probe.sink = Thread.getAllStackTraces();
                reader.join(1);
            }
        }
    }
}
