package shop.other;

public class Customer implements java.io.Serializable {
  long number;
}
