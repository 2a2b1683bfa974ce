import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import org.lwjgl.*;
import org.lwjgl.opencl.*;

/** Ways in which Java programs keep buffers, or lose them. Each marked line is one of them. */
public class Shapes {
    static final int ROUNDS = 40, BYTES = 1 << 16;
    static CLContext context;
    static CLCommandQueue queue;
    static final ByteBuffer pixels = BufferUtils.createByteBuffer(64);

    static void start() {
        try {
            CL.create();
            CLPlatform platform = CLPlatform.getPlatforms().get(0);
            List<CLDevice> devices = platform.getDevices(CL10.CL_DEVICE_TYPE_ALL);
            context = CLContext.create(platform, devices, null);
            queue = CL10.clCreateCommandQueue(context, devices.get(0), 0, null);
        } catch (LWJGLException error) {
            throw new IllegalStateException(error);
        }
    }

    static CLMem read(CLMem mem) {
        CL10.clEnqueueReadBuffer(queue, mem, CL10.CL_TRUE, 0, pixels, null, null);
        return mem;
    }

    static CLMem make() { return read(CL10.clCreateBuffer(context, 0, BYTES, null)); }

    static long makeLong() { return make().getPointer(); }

    // Constants and inherited fields shift the numbers that JVMTI gives to fields.
    interface Sized { int UNIT = 4; String KIND = "image"; }
    static class Base implements Sized { static int count; int width = 640; Object tag = "base"; }
    static class Tile extends Base { double scale = 1; CLMem image = make(); }
    static class RawTile extends Base { long size = BYTES; long handle = makeLong(); }
    static class Link { Link next; CLMem mem = make(); Link(Link next) { this.next = next; } }
    static class Branch { final List<Branch> children = new ArrayList<>(); CLMem leaf; }
    static class Filter implements Sized { static final Map<String, Tile> cache = new HashMap<>(); }
    static class Stage { CLMem output; }
    record Frame(int number, CLMem pixels) {}
    record Release(CLMem mem) implements Runnable { public void run() {} }

    static class Managed {
        static final Cleaner CLEANER = Cleaner.create();
        final Cleaner.Cleanable cleanable = CLEANER.register(this, new Release(make()));
    }

    static class Server {
        final Map<Integer, Tile> sessions = new ConcurrentHashMap<>();
        void open(int id) { sessions.put(id, new Tile()); } // @open
    }

    static final List<CLMem> frames = new ArrayList<>();
    static final List<RawTile> rawTiles = new LinkedList<>();
    static final Set<Long> boxed = new TreeSet<>();
    static final long[] handles = new long[ROUNDS];
    static final List<Runnable> listeners = new CopyOnWriteArrayList<>();
    static final ThreadLocal<List<CLMem>> workspaces = ThreadLocal.withInitial(ArrayList::new);
    static final List<WeakReference<CLMem>> watchers = new ArrayList<>();
    static final Deque<Frame> history = new ArrayDeque<>();
    static final List<Managed> managed = new ArrayList<>();
    static final Branch tree = new Branch();
    static final Stage stage = new Stage();
    static Link pending;
    static Object[] ballast;

    static void listen(CLMem mem) { listeners.add(() -> read(mem)); }

    static Branch grow(Branch parent) {
        Branch child = new Branch();
        child.leaf = make();
        parent.children.add(child);
        return child;
    }

    static void all() {
        Server server = new Server();
        List<CLMem> outputs = new ArrayList<>();
        Branch tip = tree;
        for (int round = 0; round < ROUNDS; round++) {
            CLMem frame = make(); // @list
            frames.add(frame); // @filled
            Filter.cache.put("secret" + round, new Tile()); // @map
            history.add(new Frame(round, make())); // @record
            watchers.add(new WeakReference<>(history.getLast().pixels()));
            pending = new Link(pending); // @chain
            tip = grow(tip); // @tree
            rawTiles.add(new RawTile()); // @long_field
            boxed.add(makeLong()); // @boxed
            handles[round] = makeLong(); // @long_array
            listen(make()); // @lambda
            workspaces.get().add(make()); // @thread_local
            managed.add(new Managed()); // @cleanable
            server.open(round); // @local_object
            outputs.add(make()); // @local_list
            stage.output = make(); // @overwritten
            make(); // @forgotten
            watchers.add(new WeakReference<>(make())); // @only_weak
            new Managed(); // @uncollected
        }
    }

    static void inAnotherThread() {
        Server server = new Server();
        CompletableFuture.runAsync(() -> {
            for (int round = 0; round < ROUNDS; round++)
                server.open(round);
        }).join();
    }

    static void besideMillions() {
        ballast = new Object[1_000_000];
        Arrays.setAll(ballast, i -> new AbstractMap.SimpleEntry<>(new Base(), null));
        for (int round = 0; round < ROUNDS; round++)
            frames.add(make());
    }

    public static void main(String[] arguments) {
        start();
        switch (arguments[0]) {
            case "all" -> all();
            case "thread" -> inAnotherThread();
            case "millions" -> besideMillions();
            default -> CL10.clReleaseMemObject(make());
        }
    }
}
