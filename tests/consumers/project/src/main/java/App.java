/** The application of the manual's examples. Its stall is that of the probe {@code BigCopy}. */
public final class App {
    private App() {}

    public static void main(String[] args) throws Exception {
        System.setProperty("noSpinner", "true");
        BigCopy.main(new String[] {System.getProperty("rounds", "40"), "192"});
    }

    /** The same, after the fix. */
    public static final class Fixed {
        private Fixed() {}

        public static void main(String[] args) throws Exception {
            System.setProperty("fixed", "true");
            App.main(args);
        }
    }
}
