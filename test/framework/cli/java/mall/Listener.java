package mall;

public interface Listener {
  void changed();
}
