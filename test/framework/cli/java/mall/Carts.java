package mall;

public interface Carts extends Repository<Item> {
  void watch(Listener listener);

  Priced cheapest();
}
