import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Prints the property "greeting" and its arguments, then collects garbage and echoes for each line of stdin. */
public final class Echo {
    private Echo() {}

    public static void main(String[] args) throws IOException {
        System.gc();
        System.out.println("ready " + System.getProperty("greeting") + " " + String.join("|", args));
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            System.gc();
            System.out.println("echo " + line);
        }
        System.exit(Integer.getInteger("status", 0));
    }
}
