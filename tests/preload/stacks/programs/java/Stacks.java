package demo;

import java.lang.reflect.Method;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Leaks buffers in many ways, and checks that the JVM's own signals still work. */
public final class Stacks {
    static int[] nothing;
    static int zero;

    static void hot() {
        Binding.create(8); // @hot
    }

    public static void reflected() {
        Binding.create(16); // @reflected
    }

    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        else
            Binding.create(32); // @deep
    }

    static void overflow() {
        overflow();
    }

    static void printFailure(Runnable action) {
        try {
            action.run();
        } catch (RuntimeException | StackOverflowError failure) {
            System.out.println(failure.getClass().getSimpleName());
        }
    }

    /** Virtual threads, where the JDK has them. */
    static ExecutorService threads() throws Exception {
        if (Runtime.version().feature() < 21)
            return Executors.newSingleThreadExecutor();
        Method make = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
        return (ExecutorService) make.invoke(null);
    }

    public static void main(String[] arguments) throws Exception {
        Class.forName("demo.Binding");
        Binding.copy(new byte[100]); // @critical
        for (int i = 0; i < 20000; i++)
            hot(); // @loop
        Method reflected = Stacks.class.getMethod("reflected");
        for (int i = 0; i < 200; i++)
            reflected.invoke(null);
        descend(100);
        Binding.callBack(() -> Binding.create(64)); // @callback
        Binding.createOnNativeThread();
        ExecutorService threads = threads();
        threads.submit(() -> Binding.create(128)).get(); // @thread
        threads.shutdown();

        printFailure(() -> Binding.throwAndCreate(256)); // @pending
        printFailure(() -> zero = nothing.length);
        printFailure(() -> zero = 7 / zero);
        printFailure(Stacks::overflow);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Binding.create(512))); // @hook
        System.out.println("waiting");
        System.in.read();
    }
}
