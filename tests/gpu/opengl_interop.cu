/* Shares an OpenGL buffer and a texture with CUDA in each frame, with no display. With "leak", the
 * texture's registration is forgotten and the last buffer stays mapped.
 * Usage: opengl_interop leak|fixed FRAMES */
#define GL_GLEXT_PROTOTYPES
#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <cuda_gl_interop.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

enum { SIDE = 64, BYTES = SIDE * SIDE * 4, NO_OPENGL = 77 };

#define FIND(name) reinterpret_cast<decltype(&name)>(eglGetProcAddress(#name))

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "a call failed with %s\n", cudaGetErrorName(status));
        std::exit(99);
    }
}

static bool open_opengl() {
    auto query_devices = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT device;
    EGLint count = 0;
    if (!query_devices || !query_devices(1, &device, &count) || !count)
        return false;
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
    if (!eglInitialize(display, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API))
        return false;
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, nullptr);
    return context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context) &&
           std::strstr((const char *)FIND(glGetString)(GL_VENDOR), "NVIDIA");
}

static void draw(GLuint buffer, GLuint texture, int shade, bool leaks, bool is_last) {
    cudaGraphicsResource_t pixels, image;
    void *address;
    size_t bytes;
    check(cudaGraphicsGLRegisterBuffer(&pixels, buffer, 0));               /* @buffer */
    check(cudaGraphicsGLRegisterImage(&image, texture, GL_TEXTURE_2D, 0)); /* @image */
    check(cudaGraphicsMapResources(1, &pixels));                           /* @map */
    check(cudaGraphicsResourceGetMappedPointer(&address, &bytes, pixels));
    check(cudaMemset(address, shade, bytes));
    if (!leaks)
        check(cudaGraphicsUnregisterResource(image));
    if (leaks && is_last)
        return;
    check(cudaGraphicsUnmapResources(1, &pixels));
    check(cudaGraphicsUnregisterResource(pixels));

    unsigned char seen = 0;
    FIND(glGetBufferSubData)(GL_ARRAY_BUFFER, 0, 1, &seen);
    std::printf("%d\n", seen);
}

int main(int, char **argv) {
    if (!open_opengl())
        return NO_OPENGL;
    GLuint buffer;
    FIND(glGenBuffers)(1, &buffer);
    FIND(glBindBuffer)(GL_ARRAY_BUFFER, buffer);
    FIND(glBufferData)(GL_ARRAY_BUFFER, BYTES, nullptr, GL_DYNAMIC_DRAW);
    for (int frame = 1, frames = std::atoi(argv[2]); frame <= frames; frame++) {
        GLuint texture;
        FIND(glGenTextures)(1, &texture);
        FIND(glBindTexture)(GL_TEXTURE_2D, texture);
        FIND(glTexStorage2D)(GL_TEXTURE_2D, 1, GL_RGBA8, SIDE, SIDE);
        draw(buffer, texture, frame, std::strcmp(argv[1], "leak") == 0, frame == frames);
    }
}
