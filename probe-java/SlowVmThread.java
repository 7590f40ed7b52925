/** Threads in native code fill the CPUs. Given the lowest priority, the VM thread itself is late. Starts on a line of input. */
public final class SlowVmThread {
    private SlowVmThread() {}

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < (Probe.FIXED ? 0 : Runtime.getRuntime().availableProcessors()); i++) {
            Probe.daemon("innocent-in-native-" + i, Probe::spinInNative);
        }
        System.out.println("started");
        Probe.sink = System.in.read();
        // It arrives within microseconds, but that is long enough for the VM thread to give up its CPU.
        Probe.daemon("innocent-in-java", Probe::spinInJava);
        System.setProperty("noGc", "true");
        Probe.askForSafepoints(Probe.argument(args, 0, 10));
    }
}
