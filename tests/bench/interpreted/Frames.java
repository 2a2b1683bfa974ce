/** Prints the nanoseconds that twenty Java frames add to a call: the best of many rounds. */
public final class Frames {
    static native double pairNs(boolean onNewThread);

    static double descend(int depth) {
        return depth > 1 ? descend(depth - 1) : pairNs(false);
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        double underFrames = Double.MAX_VALUE, alone = Double.MAX_VALUE;
        for (int round = 0; round < 100; round++) {
            underFrames = Math.min(underFrames, descend(18));
            alone = Math.min(alone, pairNs(true));
        }
        System.out.println(underFrames - alone);
    }
}
