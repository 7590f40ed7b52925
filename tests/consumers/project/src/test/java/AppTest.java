import org.junit.Assert;
import org.junit.Test;

public class AppTest {
    @Test
    public void copies() throws Exception {
        App.main(new String[0]);
        Assert.assertTrue(Probe.total > 0);
    }
}
