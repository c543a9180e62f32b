import com.alibaba.nacos.NacosServerBasicApplication;
import com.alibaba.nacos.NacosServerWebApplication;
import com.alibaba.nacos.core.listener.startup.NacosStartUp;
import com.alibaba.nacos.core.listener.startup.NacosStartUpManager;
import com.alibaba.nacos.sys.env.DeploymentType;
import com.alibaba.nacos.sys.env.EnvUtil;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** Starts Nacos without its console, says when it is ready, and ends with its input. */
public final class NacosLauncher {
  public static void main(String[] arguments) {
    PrintStream test = System.out;
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    new Thread(NacosLauncher::haltAtEndOfInput).start();
    try {
      EnvUtil.setDeploymentType(DeploymentType.SERVER);
      NacosStartUpManager.start(NacosStartUp.CORE_START_UP_PHASE);
      ConfigurableApplicationContext core =
          new SpringApplicationBuilder(NacosServerBasicApplication.class)
              .web(WebApplicationType.NONE)
              .run(arguments);
      NacosStartUpManager.start(NacosStartUp.WEB_START_UP_PHASE);
      new SpringApplicationBuilder(NacosServerWebApplication.class).parent(core).run(arguments);
    } catch (RuntimeException | Error failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    test.println("ready");
  }

  private static void haltAtEndOfInput() {
    try {
      System.in.readAllBytes();
    } catch (IOException failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }
}
