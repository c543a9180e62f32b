package org.example.interop.mirror;

import static org.example.interop.mirror.Values.LOCAL;
import static org.example.interop.mirror.Values.item;
import static org.example.interop.mirror.Values.linkedMap;
import static org.example.interop.mirror.Values.list;
import static org.example.interop.mirror.Values.map;
import static org.example.interop.mirror.Values.set;
import static org.example.interop.mirror.Values.table;
import static org.example.interop.mirror.Values.with;

import com.example.mirror.Basket;
import com.example.mirror.Branch;
import com.example.mirror.Circle;
import com.example.mirror.Item;
import com.example.mirror.Leaf;
import com.example.mirror.Mirror;
import com.example.mirror.Size;
import com.example.mirror.Square;
import com.example.mirror.Tree;
import com.google.common.collect.ImmutableList;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;

/** The listed values with subclasses, shared objects and cycles. Each has one awkward trait. */
final class GraphCases {
  private final List<Case> cases = new ArrayList<>();

  private GraphCases() {}

  static List<Case> all(Dialect dialect) {
    GraphCases suite = new GraphCases();
    suite.addSubclasses();
    suite.addSharing();
    suite.addSharingAfterValues(dialect);
    suite.addCycles();
    return suite.cases;
  }

  private void addSubclasses() {
    cases.add(Case.echo("Tree: subclass as argument", leaf("root"), Mirror::tree));
    tree("subclass in a field", t -> t.sibling = leaf("a"));
    tree("subclasses in a list", t -> t.children = list(leaf("a"), new Branch(), new Tree()));
    tree("abstract field", t -> t.shape = with(new Circle(), circle -> circle.radius = 2));
    tree("interface field", t -> t.label = with(new Square(), square -> square.side = 3));
    tree("chain of 30", t -> {
      for (int i = 0; i < 30; i++) {
        Tree next = t.sibling;
        t.sibling = with(new Tree(), link -> link.sibling = next);
      }
    });
  }

  private void addSharing() {
    Item item = item("tea", 2);
    List<String> names = list("a");
    tree("shared child", t -> t.children = twice(leaf("a")));
    tree("shared by fields of two types", t -> {
      Square square = new Square();
      t.shape = square;
      t.label = square;
    });
    tree("shared by a typed field and Object", t -> t.payload = t.sibling = leaf("a"));
    any("shared object", twice(item));
    any("shared list", twice(names));
    any("shared empty list", twice(list()));
    any("shared map", twice(map("a", 1)));
    any("shared array", twice(new int[] {1}));
    any("shared BigDecimal", twice(new BigDecimal("1.50")));
    any("shared LocalDateTime", twice(LOCAL));
    any("shared enum", twice(Size.SMALL));
    any("shared under keys with punctuation", linkedMap("a.b[0]", item, "c", item));
    any("shared under Integer keys", linkedMap(1, item, 2, item));
    basket("list shared by two fields", b -> b.notes = b.tags = names);
    basket("list shared by typed and raw fields", b -> b.rawList = b.tags = names);
    basket("list shared by rows", b -> b.table = table(twice(names)));
    basket("object shared by a list and a map", b -> {
      b.items = list(item);
      b.itemsByName = map("tea", item);
    });
    basket("object shared by a set and a list", b -> {
      b.uniqueItems = set(item);
      b.things = list(item);
    });
  }

  /** Hessian refers to an object by number, so both peers must count what precedes it alike. */
  private void addSharingAfterValues(Dialect dialect) {
    RandomScalars scalars = new RandomScalars(new Random(1));
    Map<String, Object> values = linkedMap("EnumSet", EnumSet.of(Size.SMALL),
        "ImmutableList", ImmutableList.of("b", "a"), "int[]", new int[] {1});
    for (Class<?> type : scalars.classes()) {
      if (dialect.keepsUnderObject(type) && dialect.keepsReferencesAfter(type)) {
        values.put(type.getTypeName(), scalars.next(type));
      }
    }
    Item item = item("tea", 2);
    values.forEach((name, value) -> any("shared after " + name, list(value, item, item)));
  }

  private void addCycles() {
    tree("its own sibling", t -> t.sibling = t);
    tree("its own payload", t -> t.payload = t);
    tree("child that points at its parent", t -> adopt(t, leaf("a")));
    tree("grandchild that points at its parent", t -> adopt(adopt(t, new Tree()), leaf("a")));
    tree("ring of siblings", t -> {
      Tree first = adopt(t, leaf("a"));
      Tree second = adopt(t, leaf("b"));
      first.sibling = second;
      second.sibling = first;
    });
    tree("cycle through a map", t -> t.sibling = with(new Branch(), b -> b.index = map("up", t)));
    cases.add(Case.echo("Tree: child as argument", adopt(new Tree(), leaf("a")), Mirror::tree));
    any("cyclic objects", with(new Tree(), t -> adopt(t, leaf("a"))));
    any("list that holds itself", with(list(), self -> self.add(self)));
    any("map that holds itself", with(map(), self -> self.put("self", self)));
    any("array that holds itself", with(new Object[1], self -> self[0] = self));
  }

  private static Leaf leaf(String name) {
    Leaf leaf = new Leaf();
    leaf.name = name;
    leaf.weight = 1.5;
    leaf.size = Size.MEDIUM;
    return leaf;
  }

  /** Returns the child. */
  static Tree adopt(Tree parent, Tree child) {
    if (parent.children == null) {
      parent.children = list();
    }
    parent.children.add(child);
    child.parent = parent;
    return child;
  }

  private static <T> List<T> twice(T value) {
    return new ArrayList<>(Collections.nCopies(2, value));
  }

  private void any(String name, Object value) {
    cases.add(Case.echo(name, value, Mirror::any));
  }

  private void tree(String name, Consumer<Tree> change) {
    cases.add(Case.echo("Tree: " + name, with(new Tree(), change), Mirror::tree));
  }

  private void basket(String name, Consumer<Basket> change) {
    cases.add(Case.echo("Basket: " + name, with(new Basket(), change), Mirror::basket));
  }
}
