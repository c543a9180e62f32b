package org.example.interop.mirror;

import com.example.mirror.Flow;
import java.io.IOException;
import java.util.List;
import org.apache.dubbo.config.ServiceConfig;

/** Found by name, by {@link TripleSupport#load}. */
final class Dubbo3Support implements TripleSupport {
  @Override
  public ServiceConfig<?> flowService() {
    return Provider.service(Flow.class, new FlowEcho());
  }

  @Override
  public List<Case> flowCases() {
    return FlowCases.all();
  }

  @Override
  public String compareHttp(int javaPort, int otherPort) throws IOException {
    return new HttpComparison(javaPort, otherPort).run();
  }
}
