package app;

import java.util.HexFormat;
import java.util.Scanner;

/** Calls jni.c as Kotlin's `object` does. It takes a call a line, and prints each result. */
public class Hushbeat {
    native int open(String folder, String[] cohort);
    native int due(long now, int utcOffset, long[] slot);
    native int answer(double value, double other);
    native int outbox(long now, int index, byte[] report);
    native int acknowledge(byte[] report);
    native int withdraw();
    native int rejoin(long now, int utcOffset);

    private static final HexFormat HEX = HexFormat.of();
    private final byte[] report = new byte[35];
    private final long[] slot = new long[5];

    private String call(Scanner in) {
        return switch (in.next()) {
            case "open" -> "" + open(in.next(), new String[] {in.next()});
            case "due" -> due(in.nextLong(), 0, slot) + " " + slot[1] + " " + slot[2];
            case "answer" -> "" + answer(72, Double.NaN);
            case "outbox" -> outbox(in.nextLong(), 0, report) + " " + HEX.formatHex(report);
            case "acknowledge" -> "" + acknowledge(report);
            case "withdraw" -> "" + withdraw();
            default -> "" + rejoin(in.nextLong(), 0);
        };
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        Hushbeat device = new Hushbeat();
        Scanner in = new Scanner(System.in);
        while (in.hasNext()) System.out.println(device.call(in));
    }
}
