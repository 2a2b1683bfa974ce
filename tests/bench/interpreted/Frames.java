import java.util.Arrays;

/** Prints the nanoseconds that twenty Java frames add to a call: the median of many rounds. */
public final class Frames {
    static native double pairNs(boolean onNewThread);

    static double descend(int depth) {
        return depth > 1 ? descend(depth - 1) : pairNs(false);
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        double[] added = new double[51];
        for (int round = 0; round < added.length; round++)
            added[round] = descend(18) - pairNs(true);
        Arrays.sort(added);
        System.out.println(added[added.length / 2]);
    }
}
