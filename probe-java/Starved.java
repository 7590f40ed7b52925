/** More busy threads than CPUs, all of which poll: no code is to blame. Size: threads for each CPU. */
public final class Starved {
    private Starved() {}

    public static void main(String[] args) throws Exception {
        int cpus = Runtime.getRuntime().availableProcessors();
        // Threads in native code keep their CPUs during a safepoint, so the others have to queue to reach it.
        for (int i = 0; i < (Probe.FIXED ? 0 : cpus * Probe.argument(args, 1, 4)); i++) {
            Probe.daemon("innocent-in-native-" + i, Probe::spinInNative);
            Probe.daemon("innocent-in-java-" + i, Probe::spinInJava);
        }
        Probe.askForSafepoints(Probe.argument(args, 0, 10));
    }
}
