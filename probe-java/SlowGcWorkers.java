import java.util.Arrays;

/** Generational ZGC does not yield while it promotes a huge array. Run it with provoke=. Size: millions of elements. */
public final class SlowGcWorkers {
    private SlowGcWorkers() {}

    public static void main(String[] args) throws Exception {
        int elements = Probe.argument(args, 1, 10) * 1_000_000;
        int length = Probe.FIXED ? 1000 : elements;
        for (int round = 0; round < Probe.argument(args, 0, 2); round++) {
            Object[][] arrays = new Object[elements / length][length];
            for (Object[] array : arrays) {
                Arrays.fill(array, new Object());
            }
            Probe.sink = arrays;
            System.gc();
        }
    }
}
