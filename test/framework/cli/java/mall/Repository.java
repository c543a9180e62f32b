package mall;

public interface Repository<T> {
  T find(long id);
}
