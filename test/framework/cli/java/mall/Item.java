package mall;

public class Item implements Priced, Marker {
  long price;

  @Override
  public long price() {
    return price;
  }
}
