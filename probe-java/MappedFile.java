import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Paths;

/** A counted loop that looks at each MiB of a mapped file which is not in the page cache. The second argument is the file. */
public final class MappedFile {
    private static final int LOOKS = 48;

    private MappedFile() {}

    /** Backwards, so that the kernel does not read ahead. */
    static void look(ByteBuffer bytes, int stride) {
        long sum = 0;
        for (int i = bytes.capacity() / stride - 1; i >= 0; i--) sum += bytes.get(i * stride); // LATE
        Probe.total = sum;
    }

    static void lookAtAll(FileChannel file) {
        try {
            ByteBuffer small = file.map(FileChannel.MapMode.READ_ONLY, 0, 1000);
            for (int i = 0; i < 30_000; i++) {
                look(small, 1);
            }
            int part = LOOKS * Probe.MIB;
            for (long at = file.size() - part; at >= 0; at -= part) {
                for (int i = 0; Probe.FIXED && i < LOOKS; i++) {
                    file.read(ByteBuffer.allocate(1), at + i * Probe.MIB);
                }
                look(file.map(FileChannel.MapMode.READ_ONLY, at, part), Probe.MIB);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        try (FileChannel file = FileChannel.open(Paths.get(args[1]))) {
            Thread reader = new Thread(() -> lookAtAll(file), Probe.WORKER);
            reader.start();
            while (reader.isAlive()) {
                Probe.sink = Thread.getAllStackTraces();
                reader.join(1);
            }
        }
    }
}
