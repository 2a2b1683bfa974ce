import java.nio.IntBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.WeakHashMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.IntConsumer;
import org.lwjgl.BufferUtils;
import org.lwjgl.LWJGLException;
import org.lwjgl.opencl.CL;
import org.lwjgl.opencl.CL10;
import org.lwjgl.opencl.CLCommandQueue;
import org.lwjgl.opencl.CLContext;
import org.lwjgl.opencl.CLDevice;
import org.lwjgl.opencl.CLMem;
import org.lwjgl.opencl.CLPlatform;
import org.lwjgl.opencl.Util;

/** Ten small applications that each leak one 1 MiB OpenCL buffer a round. */
public final class Applications {
    static final int ROUNDS = 40;
    static final int BUFFER_BYTES = 1 << 20;

    static final class Gpu {
        private static final IntBuffer STAGING = BufferUtils.createIntBuffer(BUFFER_BYTES / 4);
        private static final IntBuffer WORD = BufferUtils.createIntBuffer(1);
        private static CLContext context;
        private static CLCommandQueue queue;

        static void open() throws LWJGLException {
            CL.create();
            CLPlatform platform = CLPlatform.getPlatforms().get(0);
            List<CLDevice> devices = platform.getDevices(CL10.CL_DEVICE_TYPE_ALL);
            context = CLContext.create(platform, devices, WORD);
            Util.checkCLError(WORD.get(0));
            queue = CL10.clCreateCommandQueue(context, devices.get(0), 0, WORD);
            Util.checkCLError(WORD.get(0));
        }

        /** Makes a buffer, writes it and reads its first word back. */
        static synchronized CLMem upload(int value) {
            CLMem mem = CL10.clCreateBuffer(context, CL10.CL_MEM_READ_WRITE, BUFFER_BYTES, WORD);
            Util.checkCLError(WORD.get(0));
            STAGING.put(0, value);
            Util.checkCLError(
                CL10.clEnqueueWriteBuffer(queue, mem, CL10.CL_TRUE, 0, STAGING, null, null));
            Util.checkCLError(
                CL10.clEnqueueReadBuffer(queue, mem, CL10.CL_TRUE, 0, WORD, null, null));
            return mem;
        }
    }

    static final class Tensor implements AutoCloseable {
        private final CLMem storage;

        Tensor(int value) { storage = Gpu.upload(value); }

        @Override
        public void close() {
            CL10.clReleaseMemObject(storage);
        }
    }

    // Mistake: conversations are stored under a Long but removed with an Integer.
    static final class ChatServer {
        record Conversation(String user, Tensor attention) {}

        private final Map<Long, Conversation> conversations = new ConcurrentHashMap<>();

        void connect(long id) { conversations.put(id, new Conversation("guest", new Tensor(1))); }

        void disconnect(int id) {
            Conversation ended = conversations.remove(id);
            if (ended != null)
                ended.attention().close();
        }

        static void run() {
            ChatServer server = new ChatServer();
            for (int round = 0; round < ROUNDS; round++) {
                server.connect(round);
                server.disconnect(round);
            }
        }
    }

    // Mistake: the cache key has no equals or hashCode, so every look-up misses.
    static final class ThumbnailService {
        static final class Key {
            final String path;

            Key(String path) { this.path = path; }
        }

        private static final Map<Key, CLMem> THUMBNAILS = new HashMap<>();

        static CLMem thumbnail(String path) {
            return THUMBNAILS.computeIfAbsent(new Key(path), key -> Gpu.upload(key.path.length()));
        }

        static void run() {
            for (int round = 0; round < ROUNDS; round++)
                thumbnail("albums/cover.png");
        }
    }

    // Mistake: a second method reference is a different object, so the listener is not removed.
    static final class SliceViewer {
        enum Settings {
            INSTANCE;

            final List<IntConsumer> contrastListeners = new CopyOnWriteArrayList<>();
        }

        private final Tensor slice;
        private int contrast;

        SliceViewer(int index) {
            slice = new Tensor(index);
            Settings.INSTANCE.contrastListeners.add(this::setContrast);
        }

        void setContrast(int value) { contrast = value; }

        void dispose() {
            IntConsumer listener = this::setContrast;
            if (Settings.INSTANCE.contrastListeners.remove(listener))
                slice.close();
        }

        static void run() {
            for (int round = 0; round < ROUNDS; round++)
                new SliceViewer(round).dispose();
        }
    }

    // Mistake: rejected frames go to a dead-letter queue that no thread drains.
    static final class CameraIngest {
        record Frame(int camera, Tensor pixels) {}
        record Rejection(Frame frame, String reason) {}

        private final BlockingQueue<Rejection> deadLetters = new LinkedBlockingQueue<>();

        void ingest(int camera) {
            Frame frame = new Frame(camera, new Tensor(camera));
            if (camera < 100)
                deadLetters.add(new Rejection(frame, "camera is not calibrated"));
            else
                frame.pixels().close();
        }

        static void run() throws Exception {
            CameraIngest service = new CameraIngest();
            ExecutorService worker = Executors.newSingleThreadExecutor();
            try {
                for (int round = 0; round < ROUNDS; round++) {
                    int camera = round % 4;
                    worker.submit(() -> service.ingest(camera)).get();
                }
            } finally {
                worker.shutdown();
            }
        }
    }

    // Mistake: evaluation records each activation for a backward pass that never comes.
    static final class ModelEvaluation {
        abstract static class Layer {
            private final Deque<Tensor> savedActivations = new ArrayDeque<>();

            abstract Tensor compute(int input);

            void forward(int input) { savedActivations.push(compute(input)); }

            void backward() { savedActivations.pop().close(); }
        }

        static final class Dense extends Layer {
            @Override
            Tensor compute(int input) {
                return new Tensor(input * 2);
            }
        }

        private final List<Layer> layers = List.of(new Dense());

        static void run() {
            ModelEvaluation model = new ModelEvaluation();
            for (int round = 0; round < ROUNDS; round++)
                for (Layer layer : model.layers)
                    layer.forward(round);
        }
    }

    // Mistake: pruning looks at the forecasts after the present hour, not those before it.
    static final class WeatherModel {
        record Forecast(String region, CLMem[] fields) {}

        static void prune(NavigableMap<Integer, Forecast> forecasts, int hour) {
            Map<Integer, Forecast> stale = forecasts.tailMap(hour, false);
            for (Forecast forecast : stale.values())
                for (CLMem field : forecast.fields())
                    CL10.clReleaseMemObject(field);
            stale.clear();
        }

        static void run() {
            NavigableMap<Integer, Forecast> forecastsByHour = new TreeMap<>();
            for (int hour = 0; hour < ROUNDS; hour++) {
                forecastsByHour.put(hour, new Forecast("north", new CLMem[] {Gpu.upload(hour)}));
                prune(forecastsByHour, hour);
            }
        }
    }

    // Mistake: each value of the weak map refers to its own key, so no entry ever expires.
    static final class MeshStreamer {
        static final class Mesh {
            final int id;

            Mesh(int id) { this.id = id; }
        }

        record Resident(Mesh source, Tensor vertices) {}

        private final Map<Mesh, Resident> residentMeshes = new WeakHashMap<>();

        void draw(Mesh mesh) {
            residentMeshes.computeIfAbsent(mesh, key -> new Resident(key, new Tensor(key.id)));
        }

        static void run() {
            MeshStreamer streamer = new MeshStreamer();
            for (int round = 0; round < ROUNDS; round++)
                streamer.draw(new Mesh(round));
        }
    }

    // Mistake: a finished query leaves the table of running queries only when it fails.
    static final class QueryEngine {
        record Result(int rows, Optional<Tensor> column) {}

        private static final ThreadLocal<QueryEngine> CURRENT =
            ThreadLocal.withInitial(QueryEngine::new);
        private final Map<String, CompletableFuture<Result>> runningQueries = new LinkedHashMap<>();

        int count(int id) {
            String name = "query-" + id;
            CompletableFuture<Result> query =
                CompletableFuture.supplyAsync(() -> new Result(id, Optional.of(new Tensor(id))));
            runningQueries.put(name, query);
            try {
                return query.join().rows();
            } catch (RuntimeException failure) {
                runningQueries.remove(name);
                throw failure;
            }
        }

        static void run() {
            for (int round = 0; round < ROUNDS; round++)
                CURRENT.get().count(round);
        }
    }

    // Mistake: the early return for a silent clip skips closing the samples.
    static final class AudioNormalizer {
        static boolean normalize(int peak) {
            Tensor samples = new Tensor(peak);
            if (peak < 64)
                return false;
            samples.close();
            return true;
        }

        static void run() {
            for (int round = 0; round < ROUNDS; round++)
                normalize(round);
        }
    }

    // Mistake: the bounded cache drops its eldest page without releasing the page's buffer.
    static final class PageRenderer {
        private final Map<Integer, CLMem> recentPages = new LinkedHashMap<>(4, 0.75f, true) {
            @Override
            protected boolean removeEldestEntry(Map.Entry<Integer, CLMem> eldest) {
                return size() > 2;
            }
        };

        static void run() {
            PageRenderer renderer = new PageRenderer();
            for (int page = 0; page < ROUNDS; page++)
                renderer.recentPages.computeIfAbsent(page, Gpu::upload);
        }
    }

    interface Body {
        void run() throws Exception;
    }

    record Program(String name, String expected, Body body) {}

    private static final List<Program> PROGRAMS = List.of(
        new Program("chat_server", "conversations", ChatServer::run),
        new Program("thumbnail_service", "THUMBNAILS", ThumbnailService::run),
        new Program("slice_viewer", "contrastListeners", SliceViewer::run),
        new Program("camera_ingest", "deadLetters", CameraIngest::run),
        new Program("model_evaluation", "savedActivations", ModelEvaluation::run),
        new Program("weather_model", "forecastsByHour", WeatherModel::run),
        new Program("mesh_streamer", "residentMeshes", MeshStreamer::run),
        new Program("query_engine", "runningQueries", QueryEngine::run),
        new Program("audio_normalizer", "lost", AudioNormalizer::run),
        new Program("page_renderer", "lost", PageRenderer::run));

    public static void main(String[] args) throws Exception {
        String wanted = args.length == 1 ? args[0] : "";
        if (wanted.equals("list")) {
            PROGRAMS.forEach(program -> System.out.println(program.name()));
            return;
        }
        for (Program program : PROGRAMS) {
            if (program.name().equals(wanted)) {
                System.out.println("EXPECT " + program.expected());
                Gpu.open();
                program.body().run();
                return;
            }
        }
        System.err.println("usage: Applications list|PROGRAM");
        System.exit(2);
    }
}
