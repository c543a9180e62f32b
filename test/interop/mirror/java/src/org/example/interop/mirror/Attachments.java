package org.example.interop.mirror;

import com.example.mirror.Mirror;
import java.util.HashMap;
import java.util.Map;
import org.apache.dubbo.rpc.RpcContext;

/** The attachments that Mirror.reflectAttachments sends back. */
final class Attachments {
  private Attachments() {}

  static Map<String, Object> mirrored(RpcContext context) {
    Map<String, Object> attachments = new HashMap<>(context.getObjectAttachments());
    attachments.keySet().removeIf(key -> !key.startsWith("mirror-"));
    return attachments;
  }

  /** Sends the attachments with a call, and returns those of its reply. */
  static Map<String, Object> reflect(Mirror mirror, Map<String, Object> attachments) {
    attachments.forEach(RpcContext.getContext()::setObjectAttachment);
    try {
      mirror.reflectAttachments();
      return mirrored(RpcContext.getServerContext());
    } finally {
      attachments.keySet().forEach(RpcContext.getContext()::removeAttachment);
    }
  }
}
