import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Serves a 64 MB BLOB from H2, which must be on the class path.
 *
 * <p>{@code java BlobServer DIRECTORY bytes|stream DOWNLOADS}. {@code bytes} reads it into one array, which stalls
 * safepoints; {@code stream} is the fix. The first run in a directory creates the database.
 */
public final class BlobServer {
    private static final int SIZE = 64 << 20;

    private BlobServer() {}

    private static long download(ResultSet row) throws SQLException {
        return row.getBytes(1).length; // LATE
    }

    private static long stream(ResultSet row) throws Exception {
        byte[] buffer = new byte[1 << 16];
        long size = 0;
        try (InputStream in = row.getBinaryStream(1)) {
            for (int count; (count = in.read(buffer)) > 0; ) {
                size += count;
            }
        }
        return size;
    }

    private static long serve(Connection database, boolean streaming) throws Exception {
        try (Statement query = database.createStatement();
                ResultSet row = query.executeQuery("select content from files")) {
            row.next();
            return streaming ? stream(row) : download(row);
        }
    }

    private static void create(Connection database) throws SQLException {
        try (ResultSet tables = database.getMetaData().getTables(null, null, "FILES", null)) {
            if (tables.next()) {
                return;
            }
        }
        try (Statement schema = database.createStatement()) {
            schema.execute("create table files (content blob)");
        }
        try (PreparedStatement insert = database.prepareStatement("insert into files values (?)")) {
            insert.setBinaryStream(1, new ByteArrayInputStream(new byte[SIZE]), SIZE);
            insert.execute();
        }
    }

    public static void main(String[] args) throws Exception {
        boolean streaming = args[1].equals("stream");
        ExecutorService pool = Executors.newFixedThreadPool(4);
        try (Connection database = DriverManager.getConnection("jdbc:h2:" + args[0] + "/files")) {
            create(database);
            for (int left = Integer.parseInt(args[2]); left > 0; left--) {
                if (pool.submit(() -> serve(database, streaming)).get() != SIZE) {
                    throw new IllegalStateException("the download was cut short");
                }
            }
        } finally {
            pool.shutdown();
        }
    }
}
