import java.nio.file.Paths;
import java.time.Instant;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/** Prints a recording's events of the given types as "start end thread", in nanoseconds since 1970. */
public final class Events {
    private Events() {}

    static long nanos(Instant instant) {
        return instant.getEpochSecond() * 1_000_000_000 + instant.getNano();
    }

    public static void main(String[] args) throws Exception {
        for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(args[0]))) {
            if (event.getEventType().getName().matches(args[1])) {
                RecordedThread thread = event.hasField("sampledThread") ? event.getThread("sampledThread") : event.getThread();
                String name = thread.getJavaName() != null ? thread.getJavaName() : thread.getOSName();
                System.out.println(nanos(event.getStartTime()) + " " + nanos(event.getEndTime()) + " " + name);
            }
        }
    }
}
