#pragma once

struct blas;
int cublasCreate_v2(struct blas **handle);
int cublasDestroy_v2(struct blas *blas);
