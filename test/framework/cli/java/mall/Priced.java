package mall;

public interface Priced {
  long price();
}
