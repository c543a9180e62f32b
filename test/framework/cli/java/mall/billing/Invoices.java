package mall.billing;

public interface Invoices {
  mall.Item find(long id);

  void pay(java.util.List<mall.Item> items);
}
