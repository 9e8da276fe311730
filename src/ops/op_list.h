// Every op's name, by family. Whoever includes this defines SD_OP first.
SD_OP(copy)

// assembly.h
SD_OP(concat)
SD_OP(gather)
SD_OP(tile)
SD_OP(pad)
SD_OP(shape_of)
SD_OP(size)
SD_OP(fill)
SD_OP(range)

// backward.h
SD_OP(broadcast_axes)
SD_OP(matmul_shapes)
SD_OP(activation_gradient)
SD_OP(softmax_gradient)
SD_OP(norm_gradient)
SD_OP(batchnorm_gradient)
SD_OP(conv_input_gradient)
SD_OP(conv_weight_gradient)
SD_OP(pool_gradient)
SD_OP(resize_gradient)
SD_OP(view_gradient)
SD_OP(recurrent_gradient)
// assertion.h
SD_OP(Assert)

// compression.h
SD_OP(encode_threshold)
SD_OP(decode_threshold)

// control.h
SD_OP(branch)
SD_OP(loop)
SD_OP(scan)
SD_OP(sequence_map)

// convolution.h
SD_OP(conv1d)
SD_OP(conv2d)
SD_OP(conv3dnew)
SD_OP(depthwise_conv2d)
SD_OP(deconv1d)
SD_OP(deconv2d)
SD_OP(deconv3d)

// linalg.h
SD_OP(cholesky)
SD_OP(solve)
SD_OP(matrix_inverse)
SD_OP(matrix_determinant)
SD_OP(qr)
SD_OP(svd)

// lists.h
SD_OP(create_list)
SD_OP(write_list)
SD_OP(read_list)
SD_OP(scatter_list)
SD_OP(gather_list)
SD_OP(split_list)
SD_OP(concat_list)
SD_OP(size_list)

// indexing.h
SD_OP(strided_slice)
SD_OP(gather_elements)
SD_OP(gather_nd)
SD_OP(scatter_elements)

// matmul.h
SD_OP(matmul)
SD_OP(attention)

// normalization.h
SD_OP(softmax)
SD_OP(log_softmax)
SD_OP(layer_norm)
SD_OP(rms_norm)
SD_OP(batchnorm)

// packing.h
SD_OP(packing)

// pairwise.h
SD_OP(add)
SD_OP(subtract)
SD_OP(multiply)
SD_OP(divide)
SD_OP(Pow)
SD_OP(maximum)
SD_OP(minimum)
SD_OP(floormod)
SD_OP(fmod)
SD_OP(tf_atan2)
SD_OP(prelu)
SD_OP(bitwise_and)
SD_OP(bitwise_or)
SD_OP(bitwise_xor)
SD_OP(shift_bits)
SD_OP(rshift_bits)
SD_OP(equals)
SD_OP(not_equals)
SD_OP(less)
SD_OP(less_equal)
SD_OP(greater)
SD_OP(greater_equal)
SD_OP(boolean_and)
SD_OP(boolean_or)
SD_OP(boolean_xor)
SD_OP(select)

// pooling.h
SD_OP(maxpool1d)
SD_OP(maxpool2d)
SD_OP(maxpool3dnew)
SD_OP(avgpool1d)
SD_OP(avgpool2d)
SD_OP(avgpool3dnew)
SD_OP(pnormpool1d)
SD_OP(pnormpool2d)
SD_OP(pnormpool3d)
SD_OP(im2col)
SD_OP(col2im)
SD_OP(maxpool_positions)
SD_OP(fold_blocks)

// block_matmul.h
SD_OP(block_matmul)
// quantized.h
SD_OP(quantized_gemm)
SD_OP(matmul_integer)
SD_OP(quantize_linear)
SD_OP(dequantize_linear)
// quantized_layer.h
SD_OP(quantized_layer)

// random.h
SD_OP(randomuniform)
SD_OP(random_normal)
SD_OP(random_truncated_normal)
SD_OP(random_bernoulli)

// recurrent.h
SD_OP(rnn_steps)
SD_OP(gru_steps)
SD_OP(lstm_steps)

// reductions.h
SD_OP(reduce_sum)
SD_OP(reduce_mean)
SD_OP(reduce_max)
SD_OP(reduce_min)
SD_OP(reduce_prod)
SD_OP(reduce_norm1)
SD_OP(reduce_norm2)
SD_OP(reduce_sqnorm)
SD_OP(argmax)
SD_OP(argmin)
SD_OP(global_avgpool)
SD_OP(global_maxpool)
SD_OP(cumsum)
SD_OP(cumprod)

// sampling.h
SD_OP(resize)
SD_OP(grid_sample)
SD_OP(affine_grid)
SD_OP(roi_align)
SD_OP(roi_maxpool)

// scatter.h
SD_OP(scatter_upd)
SD_OP(scatter_add)
SD_OP(scatter_sub)
SD_OP(scatter_mul)
SD_OP(scatter_div)
SD_OP(scatter_max)
SD_OP(scatter_min)
SD_OP(scatter_nd_update)

// filtering.h
SD_OP(non_zero)
SD_OP(compress)
SD_OP(unique_slices)

// sequences.h
SD_OP(sequence_of)
SD_OP(sequence_length)
SD_OP(sequence_at)
SD_OP(sequence_insert)
SD_OP(sequence_erase)
SD_OP(split_to_sequence)
SD_OP(concat_sequence)
SD_OP(optional_none)
SD_OP(optional_has_value)
SD_OP(optional_value)

// strings.h
SD_OP(string_concat)
SD_OP(string_split)
SD_OP(string_normalize)
SD_OP(regex_full_match)
SD_OP(lookup)
SD_OP(ngram_counts)

// selection.h
SD_OP(top_k)
SD_OP(suppress_boxes)
SD_OP(best_detections)

// signal.h
SD_OP(dft)
SD_OP(frames)

// training.h
SD_OP(stop_gradient)
SD_OP(dropout_layer)
SD_OP(dropout_training)
SD_OP(batchnorm_training)
SD_OP(optimizer_step)

// transformer.h
SD_OP(split_heads)
SD_OP(merge_heads)
SD_OP(additive_mask)
SD_OP(key_mask)
SD_OP(rotary_embedding)
SD_OP(linear_attention)

// trees.h
SD_OP(tree_ensemble)

// typing.h
SD_OP(zero_of_type)
SD_OP(cast_like)

// unary.h
SD_OP(neg)
SD_OP(abs)
SD_OP(sign)
SD_OP(square)
SD_OP(floor)
SD_OP(ceil)
SD_OP(round)
SD_OP(relu)
SD_OP(relu6)
SD_OP(clipbyvalue)
SD_OP(sqrt)
SD_OP(rsqrt)
SD_OP(Reciprocal)
SD_OP(exp)
SD_OP(log)
SD_OP(erf)
SD_OP(sin)
SD_OP(cos)
SD_OP(tan)
SD_OP(asin)
SD_OP(acos)
SD_OP(atan)
SD_OP(sinh)
SD_OP(cosh)
SD_OP(asinh)
SD_OP(acosh)
SD_OP(atanh)
SD_OP(log1p)
SD_OP(expm1)
SD_OP(softplus)
SD_OP(elu)
SD_OP(lrelu)
SD_OP(sigmoid)
SD_OP(tanh)
SD_OP(swish)
SD_OP(hard_sigmoid)
SD_OP(hard_swish)
SD_OP(gelu_erf)
SD_OP(gelu_tanh)
SD_OP(bool_not)
SD_OP(isnan)
SD_OP(isinf)
SD_OP(isfinite)
SD_OP(toggle_bits)
SD_OP(cast)

// views.h
SD_OP(identity)
SD_OP(reshape)
SD_OP(flatten_2d)
SD_OP(permute)
SD_OP(transpose)
SD_OP(squeeze)
SD_OP(expand_dims)
SD_OP(slice)
SD_OP(slice_axes)
SD_OP(split)
SD_OP(split_v)
SD_OP(broadcast_to)
SD_OP(align_axis)
SD_OP(bitcast)
SD_OP(relabel)

// window_chain.h
SD_OP(window_chain)
