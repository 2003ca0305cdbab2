import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * Trees and collections on the JVM: matches orders in a book of price levels, one day at a time.
 *
 * <p>Usage: java OrderBook [PERCENT], where PERCENT (1 to 100) shrinks each day.
 */
public final class OrderBook {
    private static final int DAYS = 3;
    private static final int ORDERS_PER_DAY = 700_000;
    private static final int TRADERS = 50_000;

    private record Order(String trader, int shares) {}

    private record Trade(String maker, String taker, int shares) {}

    // Bids are keyed by their negated price, so the first entry of either side is its best.
    private final TreeMap<Integer, Deque<Order>> bids = new TreeMap<>();
    private final TreeMap<Integer, Deque<Order>> asks = new TreeMap<>();
    private final List<Trade> trades = new ArrayList<>();

    private void submit(boolean buys, int price, Order order) {
        var opposite = buys ? asks : bids;
        int limit = buys ? price : -price;
        int wanted = order.shares();
        while (wanted > 0 && !opposite.isEmpty() && opposite.firstKey() <= limit) {
            Deque<Order> level = opposite.firstEntry().getValue();
            Order resting = level.removeFirst();
            int shares = Math.min(wanted, resting.shares());
            trades.add(new Trade(resting.trader(), order.trader(), shares));
            wanted -= shares;
            if (shares < resting.shares()) {
                level.addFirst(new Order(resting.trader(), resting.shares() - shares));
            } else if (level.isEmpty()) {
                opposite.pollFirstEntry();
            }
        }
        if (wanted > 0) {
            (buys ? bids : asks)
                    .computeIfAbsent(-limit, key -> new ArrayDeque<>())
                    .addLast(new Order(order.trader(), wanted));
        }
    }

    private static long resting(Map<Integer, Deque<Order>> side) {
        return side.values().stream().flatMap(Deque::stream).mapToLong(Order::shares).sum();
    }

    /** Trades for a day, checks that no share was lost, and returns the shares traded. */
    private static long tradeForADay(Random random, int orders) {
        var book = new OrderBook();
        long submitted = 0;
        for (int i = 0; i < orders; i++) {
            var order = new Order("trader-" + random.nextInt(TRADERS), 1 + random.nextInt(500));
            book.submit(random.nextBoolean(), 10_000 + random.nextInt(20_000), order);
            submitted += order.shares();
        }
        Map<String, Long> statements =
                book.trades.stream()
                        .collect(
                                Collectors.groupingBy(
                                        Trade::maker, Collectors.summingLong(Trade::shares)));
        long traded = statements.values().stream().mapToLong(Long::longValue).sum();
        if (2 * traded + resting(book.bids) + resting(book.asks) != submitted) {
            throw new IllegalStateException("shares were lost");
        }
        return traded;
    }

    public static void main(String[] arguments) {
        int percent = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 100;
        if (arguments.length > 1 || percent < 1 || percent > 100) {
            throw new IllegalArgumentException("usage: java OrderBook [PERCENT]");
        }
        var random = new Random(1);
        long traded = 0;
        for (int day = 0; day < DAYS; day++) {
            traded += tradeForADay(random, ORDERS_PER_DAY / 100 * percent);
        }
        System.out.println("java: " + traded + " shares traded");
    }
}
