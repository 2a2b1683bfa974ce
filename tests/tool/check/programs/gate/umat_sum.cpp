// A correct OpenCV program. It prints whether it ran on OpenCL.
#include <cstdio>
#include <opencv2/core.hpp>
#include <opencv2/core/ocl.hpp>

int main() {
    for (int frame = 0; frame < 50; frame++) {
        cv::UMat image;
        cv::UMat sum;
        cv::Mat(240, 320, CV_8UC1, cv::Scalar(frame)).copyTo(image);
        cv::add(image, image, sum);
        if (sum.getMat(cv::ACCESS_READ).at<uchar>(0, 0) != 2 * frame)
            return 1;
    }
    std::puts(cv::ocl::useOpenCL() ? "OpenCL" : "CPU");
}
