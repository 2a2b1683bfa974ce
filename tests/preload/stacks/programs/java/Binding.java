package demo;

/** A small OpenCL binding: see binding.c. */
public final class Binding {
    static {
        System.load(System.getProperty("binding"));
    }

    public static native long create(int size);
    public static native void createAndRelease();
    public static native void copy(byte[] bytes);
    public static native void throwAndCreate(int size);
    public static native void callBack(Runnable action);
    public static native void createOnNativeThread();
}
