import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * A long foreign call that is marked critical, so the thread stays in Java. Size: MiB.
 *
 * <p>With {@code -Dsleep=MICROSECONDS} it works briefly and then sleeps, over and over. A signal would end a sleep early.
 */
public final class CriticalCall {
    private static final int SLEEP_US = Integer.getInteger("sleep", 0);
    private static final MethodHandle MEMSET = link("memset", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT, JAVA_LONG));
    private static final MethodHandle USLEEP = link("usleep", FunctionDescriptor.of(JAVA_INT, JAVA_INT));
    private static MemorySegment memory;

    private CriticalCall() {}

    @SuppressWarnings("restricted")
    private static MethodHandle link(String name, FunctionDescriptor type) {
        Linker linker = Linker.nativeLinker();
        Linker.Option[] options = Probe.FIXED ? new Linker.Option[0] : new Linker.Option[] {Linker.Option.critical(false)};
        return linker.downcallHandle(linker.defaultLookup().find(name).orElseThrow(), type, options);
    }

    static void call(int size) {
        try {
            MEMSET.invokeExact(memory, 1, (long) size); // LATE
            if (SLEEP_US > 0 && size >= Probe.MIB && (int) USLEEP.invokeExact(SLEEP_US) != 0) {
                System.out.println("usleep failed");
            }
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        int size = Probe.argument(args, 1, 256) * Probe.MIB;
        memory = Arena.global().allocate(size);
        Probe.run(args, size, CriticalCall::call);
    }
}
