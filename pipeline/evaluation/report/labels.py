"""What the page calls things, and how it prints each metric."""

from dataclasses import dataclass

SYSTEMS = {
    "casd": "CASD",
    "scagan": "SCA-GAN",
    "copy_source": "Copy source",
    "mean_image": "Mean image",
}
NETWORKS = {"casd": "CASD", "pctnet": "SCA-GAN's PCT-Net", "isnet": "SCA-GAN's IS-Net"}
PARTS = {"upper": "Upper clothes", "lower": "Pants", "head": "Head"}


@dataclass(frozen=True)
class Metric:
    label: str
    digits: int
    # 1 where higher is better, -1 where lower is, and 0 where the number says nothing of quality.
    direction: int

    @property
    def title(self) -> str:
        return self.label + {1: "\xa0↑", -1: "\xa0↓", 0: ""}[self.direction]

    def show(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"


METRICS = {
    "ssim": Metric("SSIM", 4, 1),
    "psnr": Metric("PSNR", 2, 1),
    "psnr_wrapped": Metric("Wrapped PSNR", 2, 0),
    "lpips_vgg": Metric("LPIPS (VGG)", 4, -1),
    "lpips_alex": Metric("LPIPS (AlexNet)", 4, -1),
    "fid": Metric("FID", 2, -1),
    "kid": Metric("KID", 4, -1),
    "inception_score": Metric("Inception Score", 3, 1),
    "pck": Metric("PCK", 3, 1),
}
