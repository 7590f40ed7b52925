import java.util.Arrays;

/** Under ZGC, a worker that scans one huge reference array keeps a safepoint waiting. Size: millions of elements. */
public final class SlowGcWorkers {
    private SlowGcWorkers() {}

    public static void main(String[] args) throws Exception {
        int elements = Probe.argument(args, 1, 30) * 1_000_000;
        int length = Probe.FIXED ? 1000 : elements;
        Object[][] arrays = new Object[elements / length][length];
        Object element = new Object();
        for (Object[] array : arrays) {
            Arrays.fill(array, element);
        }
        Probe.daemon("collector", () -> {
            while (arrays.length > 0) {
                System.gc();
            }
        });
        System.setProperty("noGc", "true");
        Probe.askForSafepoints(Probe.argument(args, 0, 10));
    }
}
