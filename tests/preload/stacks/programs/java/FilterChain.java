import java.nio.ByteBuffer;
import java.util.List;
import org.lwjgl.opencl.CL;
import org.lwjgl.opencl.CL10;
import org.lwjgl.opencl.CLContext;
import org.lwjgl.opencl.CLDevice;
import org.lwjgl.opencl.CLMem;
import org.lwjgl.opencl.CLPlatform;
import org.lwjgl.opencl.api.CLImageFormat;

/** A chain of filters on LWJGL. One result is assigned over its input, which is then lost. */
public final class FilterChain {
    static CLContext context;

    static CLMem newImage() {
        CLImageFormat format = new CLImageFormat(CL10.CL_RGBA, CL10.CL_UNORM_INT8);
        return CLMem.createImage2D(context, 0, format, 64, 64, 0, (ByteBuffer) null, null); // @make
    }

    static CLMem filter(CLMem input) {
        return newImage();
    }

    static void processFrame() {
        CLMem source = newImage();
        CLMem image = filter(source); // @lost
        image = filter(image);
        CL10.clReleaseMemObject(source);
        CL10.clReleaseMemObject(image);
    }

    public static void main(String[] arguments) throws Exception {
        CL.create();
        CLPlatform platform = CLPlatform.getPlatforms().get(0);
        List<CLDevice> devices = platform.getDevices(CL10.CL_DEVICE_TYPE_ALL);
        context = CLContext.create(platform, devices, null);
        for (int frame = 0; frame < 100; frame++)
            processFrame();
    }
}
